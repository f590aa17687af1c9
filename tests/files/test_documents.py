import pytest
from pydantic import BaseModel, ConfigDict, RootModel

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import read_document, read_model, read_text, validate

ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
BAD = {
    "yaml syntax": ("d.yaml", 'a: 1\nkey: sk-secret: "\n', "line 2: this is not valid YAML"),
    "yaml repeated key": ("d.yaml", "a:\n  1: x\n  '1': y\n", "line 3: the key '1' appears twice"),
    "yaml template": ("d.yaml", "a: {{ x }}", "line 1: a key must be plain text"),
    "yaml tag": ("d.yaml", "a: !!binary aGk=", "line 1: YAML tags are not read"),
    "yaml two documents": ("d.yaml", "a: 1\n---\nb: 2", "line 2: this is not valid YAML"),
    "yaml control character": ("d.yaml", "a: éééé\nb: \x1b\nc: 1", "line 2: YAML allows no control"),
    "yaml escaped nul": ("d.yaml", 'a: "\\0"', "line 1: .*NUL"),
    "yaml too deep": ("d.yaml", "[" * 65 + "]" * 65, "line 1: values are nested"),
    "yaml holds itself": ("d.yaml", "a: &a [*a]", "line 1: values are nested"),
    "yaml alias bomb": ("d.yml", ALIAS_BOMB, "expands to more than"),
    "json syntax": ("d.json", '{\r\n"a": sk-secret}', "line 2: this is not valid JSON"),
    "json repeated key": ("d.json", '{"a": {"b": 1},\n"b": "a",\n"a": 3}', "line 3: the key 'a' appears twice"),
    "json too deep": ("d.json", "[" * 65 + "]" * 65, "line 1: values are nested"),
    "json empty": ("d.json", "", "The file is empty"),
    "other format": ("d.toml", "", "must be JSON or YAML"),
}


class Profile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    model: str = ""
    api_key_env: str = ""
    stream: bool = True
    rate: float = 1


class Project(BaseModel):
    judges: dict[str, list[Profile] | None]


def write(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


def test_yaml_guesses_nothing(tmp_path):
    words = ["007", "no", "on", "2024-03-01", "12:30", "0x1F", "1_000", ".nan", "=", "1" * 30]
    path = write(tmp_path, "d.yaml", f"\ufeff1: [{', '.join(words)}]\r\nno: [1e-3, -7, 0.5, true, null, '7']\r\n")
    assert read_document(path) == {"1": words, "no": [0.001, -7, 0.5, True, None, "7"]}


def test_yaml_merges_anchors(tmp_path):
    path = write(tmp_path, "d.yaml", "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")
    assert read_document(path)["b"] == {"x": 1, "y": 3}


def test_the_model_decides_what_a_word_means(tmp_path):
    path = write(tmp_path, "d.yaml", "model: 007\napi_key_env: no\nstream: no\nrate: .5")
    assert read_model(path, Profile) == Profile(model="007", api_key_env="no", stream=False, rate=0.5)
    assert read_model(write(tmp_path, "d.yaml", "# nothing yet"), Profile) == Profile()
    with pytest.raises(GbError, match=r"d\.yaml: model: .* Put it in quotes"):
        read_model(write(tmp_path, "d.yaml", "model: 1.10"), Profile)


@pytest.mark.parametrize(("name", "text", "message"), BAD.values(), ids=BAD)
def test_bad_documents_name_the_place_and_cause(tmp_path, name, text, message):
    with pytest.raises(GbError, match=f"{name}.*{message}") as caught:
        read_document(write(tmp_path, name, text))
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("model", "data", "field"),
    [
        pytest.param(Project, {"judges": {"x": [{"api_key": "sk-secret"}]}}, "judges.x.0.api_key", id="nested"),
        pytest.param(RootModel[dict[str, Profile]], {"x": {"api_key": "sk-secret"}}, "x.api_key", id="root"),
    ],
)
def test_a_misspelt_key_gets_a_suggestion_and_its_value_is_not_shown(model, data, field):
    with pytest.raises(GbError) as caught:
        validate(model, data, "p.yaml")
    assert str(caught.value) == f"p.yaml: {field} is not a known field. Did you mean api_key_env?"
    assert caught.value.__context__ is None


def test_text_is_the_same_however_it_was_saved(tmp_path):
    assert read_text(write(tmp_path, "rubric.md", "\ufeffé\r\nb")) == "é\nb"
