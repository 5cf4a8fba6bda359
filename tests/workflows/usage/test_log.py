import io

from tests.support.hostile import ESCAPES
from tests.support.transcripts import Agent, of_requests
from workboard.core.errors import UnavailableError
from workboard.core.process import Finished
from workboard.core.settings import Settings
from workboard.workflows.machines import calls
from workboard.workflows.usage import log

TOKEN = "ghp_" + "a1" * 18


def steps(attempt):
    return [(entry["kind"], entry["text"]) for entry in attempt["entries"]]


def test_each_attempt_shows_its_own_steps_masked_inert_and_bounded(world, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "only-in-the-environment")
    agent, row = Agent(world), world.add(kind="research")
    assert world.task("log", row).out == f"nobody has taken row {row}\n"
    agent.prompt("Take it.")
    world.ok("take", row, seat="a")
    agent.run(f"curl -H 'Authorization: Bearer {TOKEN}' https://me:pass@host/", f"only-in-the-environment\n{TOKEN}")
    world.ok("release", "--to", "ready", seat="a")
    agent.answer("I give up."), agent.stop()
    agent.prompt("Something private."), agent.answer("Noted."), agent.stop()
    agent.prompt("Try again.")
    world.ok("take", row, seat="a")
    for step in range(30):
        agent.answer(f"Step {step}")
    agent.run("cat big", "x" * 100_000), agent.answer(ESCAPES)

    first, second = world.ok("log", row, "--limit", 15)["attempts"]
    assert steps(first) == [
        ("prompt", "Take it."),
        ("ran", "curl -H 'Authorization: Bearer ***' https://***@host/"),
        ("output", "***\nghp_***"),
        ("said", "I give up."),
    ]
    assert (first["usage"], first["left_in"], first["models"]) == (of_requests(2), "ready", ["opus"])
    assert (steps(second)[0], len(steps(second)), second["omitted"]) == (("prompt", "Try again."), 15, 19)
    assert len(steps(second)[-2][1]) == log.MAX_OUTPUT
    shown = world.task("log", row, "--limit", 15).out
    assert "Loud" in shown
    assert "19 entries left out" in shown
    assert not any(text in shown for text in ("\x1b", "\x07", "private", TOKEN))
    assert "give up" not in world.workboard("export").out

    agent.path.unlink()
    assert "its transcript is gone" in world.task("log", row).out
    assert world.fails(2, "log", 999)["code"] == world.fails(2, "show", 999)["code"]


def test_the_usual_forms_of_keys_are_masked_with_no_name_beside_them_and_code_is_not(world):
    secret = "Qx7" * 12
    keys = [prefix + secret for prefix in ("AIza", "npm_", "hf_", "sk_live_", "pypi-", "ya29.", "sk-ant-", "eyJa.eyJ")]
    keys += ["AKIA" + "QX7" * 5 + "Q", f'API_TOKEN = "{secret}"', f'"password" : "{secret}"']
    keys += [f"-----BEGIN OPENSSH PRIVATE KEY-----\n{secret}\n{secret}\n-----END OPENSSH PRIVATE KEY-----"]
    code = "token = next(tokens)\nhf_hub_download_with_retries(npm_config_registry_address)"
    agent, row = Agent(world), world.add(kind="research")
    world.ok("take", row, seat="a")
    for key in keys:
        agent.run("cat settings", f"{key}\n{code}")
    outputs = [text for kind, text in steps(world.ok("log", row)["attempts"][0]) if kind == "output"]
    assert len(outputs) == len(keys)
    assert [text for text in outputs if "qx7" in text.lower() or not text.endswith(code)] == []


def test_a_seat_on_another_machine_is_read_there_and_one_that_is_down_hides_no_other(world, monkeypatch, tmp_path):
    world.configure('[hosts.far]\nssh = "far"', seats={"b": 'vendor = "scripted", host = "far"'})
    far, row = Settings.from_env()._replace(home=tmp_path / "far"), world.add(kind="research")
    for seat, home in (("a", world.home), ("b", far.home)):
        agent = Agent(world, seat, home=home)
        world.ok("take", row, seat=seat)
        agent.answer(f"I am {seat}.")
        world.ok("release", "--to", "ready", seat=seat)

    def serve(host, words, *, stdin, timeout):
        return Finished(0, calls.serve(far, io.BytesIO(stdin.encode()), [log.READ_LOG]), "")

    def refuse(*_, **__):
        raise UnavailableError("host", "can't reach host far")

    monkeypatch.setattr(calls, "run_workboard", serve)
    assert [steps(each) for each in world.ok("log", row)["attempts"]] == [[("said", "I am a.")], [("said", "I am b.")]]
    monkeypatch.setattr(calls, "run_workboard", refuse)
    here, there = world.ok("log", row)["attempts"]
    assert (steps(here), there["problem"], there["usage"]) == (
        [("said", "I am a.")],
        "can't reach host far",
        of_requests(1),
    )
