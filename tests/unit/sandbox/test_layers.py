import pytest

from perdure_sandbox import syscalls, trials
from perdure_sandbox.layers import Layer, parse_layers


def test_a_list_of_layers_may_have_spaces_and_capitals():
    assert parse_layers(" Kernel, namespaces,") == {Layer.KERNEL, Layer.NAMESPACES}
    assert parse_layers("") == frozenset()


def test_an_unknown_layer_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match=r"'kernal' .* interpreter, kernel, namespaces"):
        parse_layers("kernal")


@pytest.mark.parametrize("layer", ["kernel", "namespaces"])
def test_on_another_system_a_trial_says_what_it_needs(layer, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(syscalls, "_SYSTEM", "Darwin")
    assert trials.main(layer, str(tmp_path)) == 1
    assert "needs 64-bit Linux on x86 or ARM, not Darwin" in capsys.readouterr().out
