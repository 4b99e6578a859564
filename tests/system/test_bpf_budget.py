"""The check that fails the build when a BPF program is too deep, or takes too much stack."""

import pytest

from harness import build, host


def budget_of(lab, frames, buffer):
    """Of a program whose last frame is a callback, with a buffer of that many bytes."""
    source = [f"static long f{frames}(void) {{ char b[{buffer}]; return ((long (*)())4)(b); }}",
              f"__attribute__((noinline)) long f{frames - 1}(void) "
              f"{{ return ((long (*)())181)(f{frames}); }}"]
    source += [f"__attribute__((noinline)) long f{level}(void) {{ return f{level + 1}() + 1; }}"
               for level in range(frames - 2, 1, -1)]
    source += ['__attribute__((section("raw_tp"))) long probe(void) { return f2() + 1; }']
    lab.run(host.tool("clang"), "-target", "bpf", "-O2", "-w", "-S", "-xc", "-", "-o", "probe.s",
            input="\n".join(source))
    return lab.run("awk", "-f", build.SOURCE_DIR / "bpf/budget.awk", "probe.s", status=None)


def test_a_program_at_the_limits_passes(lab):
    result = budget_of(lab, 6, 224)
    assert result.stdout.split()[1:] == "probe 6 frames, 384 bytes of stack".split()
    assert result.returncode == 0


@pytest.mark.parametrize("frames, buffer, limit", [(7, 8, "6 frames"), (6, 232, "384 bytes")])
def test_one_past_a_limit_fails_and_names_the_calls(lab, frames, buffer, limit):
    result = budget_of(lab, frames, buffer)
    assert result.returncode == 1
    assert f"probe is over the budget of {limit}" in result.stderr
    assert f"> f{frames}" in result.stderr
