import re
import shutil

from support import CHECKOUT


def test_the_examples_of_the_python_page_run(tmp_path, monkeypatch):
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs" / "python.md").read_text(), re.S):
        exec(example, names)
    assert names["model"].score(names["test"], names["test"].species) > 0.9
    assert names["custom"].model_.n_rounds < 100
    assert list(names["first"].stats.gradients) == [1.5]
