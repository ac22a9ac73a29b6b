"""The build enforces the table in cmake/folders.cmake: a folder cannot include from one that it may not use."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["SG_EXECUTABLE"]).parent


def include_from(folder, header):
    """Preprocesses one #include with the flags that the build has for the folder's own files."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    target = f"/sg_{folder.replace('/', '_')}.dir/"
    words = shlex.split(next(entry["command"] for entry in entries if target in entry["command"]))
    command = [*words[: words.index("-o")], "-E", "-x", "c", "-"]
    return subprocess.run(command, input=f'#include "{header}"\n', cwd=BUILD, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("folder", "user", "header"),
    [
        ("coordinator/core", "boost", "model/model.h"),
        ("coordinator", "launch", "boost/job.h"),
        ("worker", "launch", "boost/job.h"),
        ("model", "client", "boost/job.h"),
        ("common/base", "common/cluster", "common/net/message.h"),
        ("common/cluster", "job", "data/table.h"),
        ("data/io", "data/shards", "data/rows/rows.h"),
        ("coordinator/store", "coordinator", "coordinator/core/coordinator.h"),
        ("launch", "cli", "coordinator/monitor/http_server.h"),
    ],
)
def test_a_wrong_include_fails(folder, user, header):
    assert include_from(user, header).returncode == 0
    refused = include_from(folder, header)
    assert refused.returncode != 0
    assert header in refused.stderr


def test_no_include_climbs_out_of_its_folder():
    folders = {
        path.split("/")[0]
        for path in re.findall(r"^sg_folder\(([\w/]+)", (SOURCE / "cmake/folders.cmake").read_text(), re.M)
    }
    files = [file for folder in folders for file in (SOURCE / folder).rglob("*.[ch]")]
    assert files
    assert [file for file in files if re.search(r'#include ["<][^">]*\.\./', file.read_text())] == []


def test_a_cycle_cannot_be_written(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f'cmake_minimum_required(VERSION 3.22)\nproject(cycle NONE)\ninclude("{SOURCE}/cmake/folder_target.cmake")\n'
        "sg_folder(first second)\nsg_folder(second first)\n"
    )
    done = subprocess.run(["cmake", "-S", tmp_path, "-B", tmp_path / "build"], capture_output=True, text=True)
    assert done.returncode != 0
    assert "first may use only the folders above its row" in done.stderr
