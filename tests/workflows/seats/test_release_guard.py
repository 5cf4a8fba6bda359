import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workboard.workflows.seats.release_guard import chains_release

R = "work-task release 7 --to done"


@pytest.mark.parametrize(
    "script",
    [
        *[f"make test{joint}{R}" for joint in (" && ", "&&", "; ", " || ", " | ", " & ", "\n", " &&\\\n  ", "\r\n")],
        f"{R} && git push",
        f"{R} 2>&1 | tail -1",
        f"{R}; {R}",
        f"(make; {R})",
        f"make && ({R})",
        f"{{ make; {R}; }}",
        f"if make; then {R}; fi",
        f"for n in 1 2; do {R}; done",
        f"case $x in a) make;; b) {R};; esac",
        f"bash -c 'make && {R}'",
        f'make && /bin/sh -lc "{R}"',
        f"bash -o pipefail -c -- 'make; {R}'",
        f"env A=1 bash -c \"sh -c 'make; {R}'\"",
        f"bash -c $'make\\n{R}'",
        f"eval 'make; {R}'",
        f"bash <<'EOF'\nmake\n{R}\nEOF",
        f"sh <<< 'make; {R}'",
        f"make && WORKBOARD_SEAT=a B='x y' {R}",
        f"make && env -u X A=1 {R}",
        f"make && timeout 5 {R}",
        f"make && uv run {R}",
        f"make && ~/.venv/bin/{R}",
        'make && "/opt/my tools/work-task" "release" 7',
        "make && work-task \\\n  release 7",
        f"make && >log {R}",
        "echo 7 | xargs work-task release --to done",
        f"{R} --pr $(gh pr create)",
        f'{R} --evidence "`make`"',
        f'echo "$({R})"',
        f"cat > notes <<'EOF'\nit's done\nEOF\n{R}",
        f"cat > notes <<-EOF && {R}\n\ttext\n\tEOF",
        f"cat > notes <<EOF\nthen `{R}`\nEOF\nls",
        f"make # it's quick\n{R}",
        f"echo $((1 << 2))\n{R}",
        f"echo a#b; {R}",
    ],
)
def test_a_release_joined_to_another_command_is_refused(script):
    assert chains_release(script)


@pytest.mark.parametrize(
    "script",
    [
        R,
        f"\n{R};\n",
        f"{R} > log 2>&1",
        f"{R} &> log",
        f"# all green; time to go\n{R} # done && dusted",
        f"({R})",
        f"A=1 /usr/bin/env B=2 /opt/bin/{R}",
        f"bash -lc '{R}'",
        f"{R} \\\n  --evidence 'make && make test; all | green'",
        f'{R} --evidence "line one\nline \\"two\\"; (three)"',
        f"{R} --evidence \"$(cat <<'EOF'\nit's done; see (1)\nEOF\n)\"",
        f"git commit -m 'then {R}' && git push",
        f'echo "make && {R}"; ls',
        f"echo {R} && ls",
        f"grep -r '{R}' . | head",
        f"cat > notes <<EOF\nmake && {R}\nEOF\nls",
        f"cat > notes <<'EOF'\nrun `{R}`\n$({R})\nEOF\nls",
        f"python3 - <<EOF\n{R}\nEOF\nls",
        f"ls; make # && {R}",
        "work-task note 7 release && work-task show 7",
        "work-task release --help | head",
        "make release && work-task extend",
        "make && not-work-task release",
    ],
)
def test_a_lone_release_or_a_mention_of_one_passes(script):
    assert not chains_release(script)


@pytest.mark.slow
@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"'\"`\\$()<>&|;#\n {}-1a", "<<", "$(", "eval ", "sh -c "])).map("".join))
def test_no_text_after_a_chain_hides_it(tail):
    assert chains_release(f"make && {R}\n{tail}")


def test_nesting_past_any_real_use_is_let_through_rather_than_crashing():
    assert not chains_release("$(" * 10_000 + R)


def test_a_tower_of_shells_is_not_read_again_at_every_level():
    assert chains_release(f"{R}; {'eval ' * 2_000}")
