"""AS_SM: the code that it builds, and the card that such a build sees."""

import re

import pytest
from installing import shell

from harness import BUILD, ROOT, has_cuda


@pytest.fixture(scope="module", autouse=True)
def toolkit():
    if not has_cuda():
        pytest.skip("needs a build with CUDA")


def variables(settings, names, status=0):
    show = f"--eval 'show: ; @echo {names}' show"
    return shell(f"make DEPS=0 CUDA=1 {settings} {show} 2>&1", ROOT, status=status).strip()


@pytest.mark.parametrize(
    ("settings", "targets"),
    [
        ("ARCH=90 AS_SM=75", "compute_75,sm_90 compute_75,compute_75"),
        ("ARCH=90a AS_SM=80", "compute_80,sm_90 compute_80,compute_80"),
        ("ARCH=80,90 AS_SM=89", "compute_89,sm_90 compute_89,compute_89"),
    ],
)
def test_all_the_code_comes_from_the_older_cards_ptx(settings, targets):
    found = re.findall(r"arch=(\w+),code=(\w+)", variables(settings, "$(CU_FLAGS)"))
    assert " ".join(map(",".join, found)) == targets


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("ARCH=90 AS_SM=70", "AS_SM must be 75, 80, 86 or 89"),
        ("ARCH=80 AS_SM=89", "a card of sm_80 cannot run the code of sm_89"),
        ("AS_SM=75 CUDA=0", "AS_SM needs the CUDA toolkit"),
        ("AS_SM=75 -n install", "cannot be installed"),
    ],
)
def test_a_build_that_would_mislead_is_refused(settings, message):
    assert message in variables(settings, "", status=2)


def test_it_leaves_the_ordinary_build_alone():
    assert variables("AS_SM=75", "$(BUILD)") == "build/as_sm_75"
    assert not re.search("--wrap|older_card", variables("", "$(LINK_FLAGS) $(LIBRARY_OBJECTS)"))


@pytest.mark.parametrize(("card", "kib"), [(75, 64), (80, 163), (86, 99), (89, 99)])
def test_the_library_sees_the_older_card_and_gets_no_more_shared_memory(tmp_path, card, kib):
    flags = variables(f"ARCH=90 AS_SM={card}", "$(OLDER_FLAGS) $(OLDER_SOURCES) $(OLDER_LINK)")
    command = f'cc {flags} "$LIBRARY" -fopenmp -o "$PROGRAM" && "$PROGRAM"'
    told = shell(command, ROOT, LIBRARY=BUILD / "libkzoo.a", PROGRAM=tmp_path / "ask")
    assert told.strip() == (
        f"Hopper as sm_{card}; {card / 10}; sm_{card}; 132 multiprocessors; "
        f"{kib * 1024} bytes, {(kib - 1) * 1024} dynamic"
    )
