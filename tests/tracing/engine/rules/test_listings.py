"""A loop over a model's members sees each change to the model."""

import enum

import pytest

import tracing

torch = pytest.importorskip("torch")
nn = torch.nn


class Key(enum.StrEnum):
    HEAD = "head"


class Doubled(nn.Parameter):
    def sum(self):
        return 2 * super().sum()


def new_model():
    torch.manual_seed(0)
    model = nn.ModuleDict({"body": nn.Linear(2, 2), "head": nn.BatchNorm1d(2)})
    model.body.extra = nn.ParameterList([torch.ones(1)])
    return model


def rename(model, key):
    model[key] = model.pop("head")


LOOPS = [
    lambda m: [(name, p.sum().item()) for name, p in m.named_parameters()],
    lambda m: [p.sum().item() for p in m.parameters()],
    lambda m: [(pair[0], len(pair), pair[1].numel()) for pair in m.named_buffers(prefix="x")],
    lambda m: [(name, type(part).__name__) for name, part in m.named_modules()],
    lambda m: [(type(name).__name__, part.training) for name, part in m.named_children()],
    lambda m: [p.sum().item() for p in m.body.extra],
    lambda m: sorted(dict(m.named_parameters())),
    lambda m: next(iter(m.named_parameters()))[0],
]
CHANGES = [
    lambda m: m.body.extra.append(torch.zeros(2)),
    lambda m: m.pop("head"),
    lambda m: rename(m, "tail"),
    lambda m: rename(m, Key.HEAD),
    lambda m: m.update({"head": nn.LayerNorm(2)}),
    lambda m: setattr(m.body, "weight", Doubled(torch.ones(2, 2))),
    lambda m: setattr(m.body, "weight", None),
    lambda m: setattr(m.head, "bias", m.body.bias),
    lambda m: m.head.register_buffer("seen", torch.ones(3)),
]


@pytest.mark.parametrize("plain", LOOPS)
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_the_recording(plain, change):
    f, model = tracing.function(plain), new_model()
    for _ in range(3):
        assert f(model) == plain(model)
    assert f.cache_info().hits == 2
    change(model)
    for _ in range(3):
        assert f(model) == plain(model)


def test_explain_names_the_listing_that_changed():
    f, model = tracing.function(LOOPS[0]), new_model()
    f(model)
    rename(model, "tail")
    f(model)
    assert "a new outcome of `Module.named_parameters(m)`" in str(f.explain())
