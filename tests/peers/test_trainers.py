"""Hugging Face's and Lightning's trainers log through our writer as they do through PyTorch's."""

import os
import pickle

import pytest
import torch
from torch.utils.tensorboard import SummaryWriter as TorchWriter

from tests.tracing.adapters.decoded import assert_same, content, points
from tracing.adapters import SummaryWriter

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def test_hugging_face(tmp_path):
    import transformers
    from transformers.integrations import TensorBoardCallback

    config = transformers.GPT2Config(
        vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
    )
    rows = [{"input_ids": ids, "labels": ids} for ids in torch.arange(96).reshape(16, 6) % 16]
    arguments = transformers.TrainingArguments(
        output_dir=str(tmp_path / "out"),
        max_steps=6,
        logging_steps=2,
        eval_strategy="steps",
        eval_steps=3,
        save_strategy="no",
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
    )

    class Other(TensorBoardCallback):
        """The trainer expects one callback of each class."""

    trainer = transformers.Trainer(
        transformers.GPT2LMHeadModel(config),
        arguments,
        train_dataset=rows,
        eval_dataset=rows,
        callbacks=[
            TensorBoardCallback(tb_writer=SummaryWriter(tmp_path / "ours")),
            Other(tb_writer=TorchWriter(tmp_path / "theirs")),
        ],
    )
    trainer.train()
    assert_same(tmp_path / "ours", tmp_path / "theirs")
    found = points(tmp_path / "ours")
    history = [(x["step"], x["loss"]) for x in trainer.state.log_history if "loss" in x]
    assert len(history) == 3
    assert [(step, pytest.approx(x)) for tag, step, x in found if tag == "train/loss"] == history
    assert {"eval/loss", "args/text_summary"} <= {tag for tag, _, _ in found}


@pytest.mark.filterwarnings("ignore")
def test_lightning(tmp_path):
    import lightning
    from lightning.pytorch.loggers import TensorBoardLogger

    from tracing.adapters import LightningLogger

    class Model(lightning.LightningModule):
        def __init__(self, rate=0.1, sizes=(3, 1)):
            super().__init__()
            self.save_hyperparameters()
            self.layer = torch.nn.Linear(*sizes)
            self.example_input_array = torch.zeros(1, 3)

        def forward(self, x):
            return self.layer(x)

        def training_step(self, batch):
            loss = self(batch).square().mean()
            self.log("train/loss", loss)
            self.logger.experiment.add_histogram("weight", self.layer.weight, self.global_step)
            self.logger.log_metrics({"parts": {"a": loss.item()}}, self.global_step)
            return loss

        def validation_step(self, batch):
            self.log("val/loss", self(batch).square().mean())

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), self.hparams.rate)

    for name, make in (("theirs", TensorBoardLogger), ("ours", LightningLogger)):
        torch.manual_seed(0)
        data = torch.utils.data.DataLoader(torch.randn(12, 3), batch_size=4)
        logger = make(tmp_path / name, log_graph=True)
        trainer = lightning.Trainer(
            logger=logger,
            accelerator="cpu",
            max_epochs=2,
            log_every_n_steps=1,
            enable_checkpointing=False,
            enable_progress_bar=False,
            default_root_dir=tmp_path,
        )
        model = Model()
        trainer.fit(model, data, data)
        trainer.validate(model, data, verbose=False)  # After the logger has closed its writer.
        copy = pickle.loads(pickle.dumps(logger))
        copy.log_metrics({"copied": 1}, 9)
        copy.finalize("success")

    assert isinstance(logger.experiment, SummaryWriter)
    assert trainer.log_dir == str(tmp_path / "ours/lightning_logs/version_0")
    found = points(trainer.log_dir)
    assert [step for tag, step, _ in found if tag == "train/loss"] == list(range(6))
    assert found[-1] == ("copied", 9, 1)
    ours, theirs = content(tmp_path / "ours"), content(tmp_path / "theirs")
    assert list(ours) == list(theirs)
    for name in theirs:  # PyTorch's files of one second do not always sort in their order.
        assert len(ours[name]) == len(theirs[name])
        assert all(entry in ours[name] for entry in theirs[name])


def test_lightning_logs_nothing_on_other_ranks(tmp_path, monkeypatch):
    from lightning.pytorch.utilities import rank_zero_only

    from tracing.adapters import LightningLogger

    monkeypatch.setattr(rank_zero_only, "rank", 1)
    logger = LightningLogger(tmp_path)
    logger.experiment.add_scalar("x", 1)
    logger.log_metrics({"x": 1})
    assert not list(tmp_path.iterdir())
