from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure_cli.names import pieces
from perdure_contracts import limits
from perdure_redaction.tagging import kind_of, read
from perdure_redaction.windows import windows
from tests.support.models import Scripted

RUNS = st.tuples(st.sampled_from(["a", "word ", " ", "\n", ".", "語"]), st.integers(1, 5000))


def names_in(text, model=None):
    *_, last = read([text], model or Scripted())
    return [(text[start:end], kind) for start, end, kind in last.finished[text]]


@settings(deadline=None, max_examples=40)
@given(st.lists(RUNS, max_size=4))
def test_windows_overlap_and_each_character_belongs_to_one(runs):
    text, model = "".join(part * count for part, count in runs), Scripted(room=200)
    found = list(windows(text, model))
    assert (found[0].own.start, found[-1].own.stop) == (0, len(text))
    for before, after in pairwise(found):
        assert before.own.stop == after.own.start
        assert before.start < after.start < before.end
    for window in found:
        assert window.start <= window.own.start <= window.own.stop <= window.end
        assert len(model.token_starts(text[window.start : window.end])) <= model.room


def test_a_name_is_found_whole_and_once_wherever_the_windows_meet():
    for before in range(100):
        text = "so " * before + "Ada Lovelace wrote" + " on" * 100
        assert names_in(text) == [("Ada Lovelace", "name")]


def test_short_texts_share_a_run_and_keep_their_own_names():
    texts, model = ["", "Ada", "Lovelace", "no one", "to Alan " * 50], Scripted()
    found = {text: names for step in read(texts, model) for text, names in step.finished.items()}
    assert model.runs[0] == texts[:4]
    assert [len(found[text]) for text in texts] == [0, 1, 1, 0, 50]


@pytest.mark.parametrize(
    "address",
    [
        "221B Baker Street, London NW1 6XE",
        "742 Evergreen Terrace, Apt. 4, Springfield, IL 62704-1234",
        "350 5th Ave",
        "Invalidenstraße 117, 10115 Berlin",
        "Keizersgracht 123\n1015 CJ Amsterdam",
        r"12 Elm Road\nLondon",
        "55 rue du Faubourg Saint-Honoré",
        "Via della Conciliazione, 4",
        "P.O. Box 9",
        "Kesk 53\n> Apt. 7\n> Pärnu\n> 80010",
        "PSC 12, Box 345, APO AE 09012",
        "10115 Berlin",
        "K1A 0B1",
    ],
)
def test_an_address_goes_whole_with_its_numbers_and_apart_from_its_person(address):
    text = f"Send 3 boxes to Ada Lovelace, {address}, by noon."
    assert names_in(text) == [("Ada Lovelace", "name"), (address, "address")]


@pytest.mark.parametrize(
    "text",
    ["order ID 12345", "3 tests in 10115 ms", "v1.2 Release Way", "at 10:30 Main Road", "Unit 7"],
)
def test_numbers_that_are_no_address_are_kept(text):
    assert names_in(text) == []


def test_a_year_does_not_make_a_place_an_address():
    assert names_in("London 2012") == [("London", "place")]


def test_labels_of_other_schemes_are_understood():
    labels = ["B-PER", "I-person", "GPE", "S-STREET", "B-ORG", "O"]
    assert [kind_of(one) for one in labels] == ["name", "name", "place", "address", None, None]


@pytest.mark.parametrize("filler", ["word ", "x"])
def test_the_command_sends_each_stretch_of_a_long_text_whole_in_some_piece(filler):
    text = filler * (3 * limits.NAMES_PIECE_CHARS)
    found = list(pieces(text))
    assert (found[0][0], found[-1][1]) == (0, len(text))
    assert all(before[1] - after[0] >= 300 for before, after in pairwise(found))
    assert all(end - start < 1.01 * limits.NAMES_PIECE_CHARS for start, end in found)
