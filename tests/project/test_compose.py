"""docker-compose.yml as Compose itself reads it. No container is started."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support import tools

pytestmark = pytest.mark.slow

FILE = Path(__file__).parents[2] / "docker-compose.yml"


def config(**env):
    compose = tools.conda("docker-compose=5.5.1") / "docker-compose"
    argv = [compose, "--file", FILE, "--env-file", "/dev/null", "config", "--format", "json"]
    return subprocess.run(argv, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("env", [{}, {"POSTGRES_PASSWORD": ""}])
def test_a_password_is_required(env):
    refusal = config(**env)
    assert refusal.returncode != 0
    assert "POSTGRES_PASSWORD" in refusal.stderr


def test_the_server_has_a_volume_a_health_check_and_a_loopback_port():
    service = json.loads(config(POSTGRES_PASSWORD="made-up").stdout)["services"]["postgres"]
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]
    assert [(volume["type"], volume["target"]) for volume in service["volumes"]] == [("volume", "/var/lib/postgresql")]
    assert "pg_isready" in service["healthcheck"]["test"]
