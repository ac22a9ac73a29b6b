"""The package repeats parts of the headers, and the compiler checks that it repeats them right."""

import ctypes
import re
import subprocess

import statgrove
from statgrove import _library, _parquet, _structs, _tensor, options
from support import CHECKOUT


def test_structures_have_the_layout_of_the_headers():
    modules = (_library, _parquet, _structs, _tensor, options)
    kinds = {kind for module in modules for kind in vars(module).values() if type(kind) is type(ctypes.Structure)}
    lines = [f"#include <statgrove/{header.name}>" for header in (CHECKOUT / "include" / "statgrove").iterdir()]
    for kind in kinds - {ctypes.Structure}:
        facts = [f"sizeof({kind.__doc__}) == {ctypes.sizeof(kind)}"]
        for name, member in kind._fields_:
            facts.append(f"offsetof({kind.__doc__}, {name}) == {getattr(kind, name).offset}")
            facts.append(f"sizeof((({kind.__doc__} *)0)->{name}) == {ctypes.sizeof(member)}")
        lines += [f'_Static_assert({fact}, "{fact}");' for fact in facts]
    assert len(lines) > 200
    compiler = ["cc", "-fsyntax-only", f"-I{CHECKOUT / 'include'}", "-xc", "-"]
    subprocess.run(compiler, input="\n".join(lines), text=True, check=True)


def test_numbered_constants():
    names = [_library.get_text("sg_dtype_name", code) for code in range(len(_tensor.DTYPES))]
    assert names == [dtype.name for dtype in _tensor.DTYPES[:-1]] + ["string"]
    assert [_library.get_text("sg_kind_name", code) for code in range(8)] == list(_structs.KINDS)
    assert re.search(r'^version = "(.*)"', (CHECKOUT / "pyproject.toml").read_text(), re.M)[1] == statgrove.__version__
