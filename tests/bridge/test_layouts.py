import pytest

from edge_orbm.errors import InputError
from edge_orbm_bridge.pump import load_decoder

X = "words_per_second = 64\n[parameters.x]\n"


@pytest.mark.parametrize(
    ("bus", "layout", "cause"),
    [
        ("arinc717", "[parameters.x]\nwords = [2]", "missing key `words_per_second`"),
        ("arinc717", "words_per_second = 64", "missing key `parameters`"),
        ("arinc717", "words_per_second = 64\nwords_per_second = 64\n", "not valid TOML.*line 2"),
        ("arinc717", X, "parameter x: missing key `words`"),
        ("arinc717", X + "words = [2]\nscal = 2", "parameter x: unknown key `scal`"),
        ("arinc717", X + "words = [65]", "parameter x: `words` must be from 1 to 64, not 65"),
        ("arinc717", X + "words = [0]", "not 0"),
        ("arinc717", X + "words = []", "one number or more"),
        ("arinc717", X + "words = [3, 3]", "each once"),
        ("arinc717", X + "words = 2", "parameter x: `words`: expected `array`, got `int`"),
        ("arinc717", X + "words = [2]\nbits = [12, 1]", r"`bits` must be \[lowest, highest\]"),
        ("arinc717", X + "words = [2]\nbits = [1, 13]", "from 1 to 12"),
        ("arinc717", X + "words = [2]\nscale = nan", "finite"),
        ("arinc717", X + "words = [2]\nscale = 1e308", "finite"),
        ("arinc717", X + "words = [2]\nsubframes = [5]", "`subframes` must be from 1 to 4"),
        ("arinc717", X + "words = [2]\nframes = [1]", r"needs a \[frame_counter\]"),
        ("arinc717", X + "words = [2]\nbcd = [4, 4]", "add up to 12"),
        ("arinc717", X + "words = [2]\nparts = [{words = [3]}]", "in each part"),
        ("arinc717", X + "parts = [{words = [2, 3]}, {words = [4]}]", "must divide"),
        ("arinc717", X + "parts = [" + "{words = [2]}," * 5 + "]", "60 bits"),
        ("arinc717", X + "words = [2]\n[frame_counter]\nword = 99\nsubframe = 1", "counter.word"),
        ("arinc429", X + "label = 212", "octal in quotes"),
        ("arinc429", X + 'label = "400"', "octal in quotes"),
        ("arinc429", X + 'label = "212"\nrange = 8\nscale = 2', "not both"),
        ("arinc429", X + 'label = "212"\nsdi = 1\nbits = [9, 29]', "from 11 to 29"),
        ("arinc429", X + 'label = "212"\nencoding = "bdc"', "bdc"),
        ("serial", "[parameters.Time]", "cannot be a parameter's name"),
        pytest.param("serial", "x = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("serial", "#" * 2**21, "at most", id="large"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, bus, layout, cause):
    path = tmp_path / "layout.toml"
    path.write_text(layout)
    with pytest.raises(InputError, match=f"layout.toml: .*{cause}") as error:
        load_decoder(bus, path)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_layout_saved_on_windows(tmp_path, encoding):
    path = tmp_path / "layout.toml"
    path.write_text('[parameters."T °C"]\n', encoding=encoding, newline="\r\n")
    assert load_decoder("serial", path).names == ("T °C",)
