"""The guard of a JAX array tells devices apart, though each result has a sharding of its own."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import jax
from function_cache import specialize

f = specialize(lambda fn, function_type: lambda x: str(function_type))(lambda x: x)
first, second = jax.devices()
mesh = jax.sharding.Mesh([first], ("x",))
named = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
for _ in range(50):
    for place in (first, second, named):
        text = f(jax.device_put(jax.numpy.ones(2), place) + 1)
        assert ("cpu:1" in text) == (place is second), text
assert f.cache_info().currsize == 2
"""


def test_arrays_on_two_devices_get_an_entry_each():
    pytest.importorskip("jax")
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | flags, check=True)
