"""The official reference servers. Each test is skipped unless its server is on PATH.

npm install -g @modelcontextprotocol/server-everything @modelcontextprotocol/server-filesystem
pipx install mcp-server-git
"""

import random
import shutil
import subprocess

import pytest
from PIL import Image

from cordbot.agent.tools.mcp_servers.toolbox import check
from cordbot.settings import ServerConfig
from tests.connectors.test_servers import connected


def server(name, *args, **more):
    command = shutil.which(f"mcp-server-{name}") or pytest.skip(f"mcp-server-{name} is not on PATH.")
    return ServerConfig(command=command, args=list(map(str, args)), approvers=["a"], **more)


async def test_everything():
    config = server("everything", timeout=3)
    assert (
        "Left out, as Cord runs no MCP tasks: simulate-research-query" in (await check({"s": config}))[0].text
    )
    async with connected(config) as tools:
        assert "tracker__simulate-research-query" not in tools.names
        assert "Everything Server" in tools.toolbox(["tracker"])[0].description
        links = await tools("get-resource-links", count=2)
        assert "This is a plaintext resource" in links.text and b"blob" in links.fetched[0].data
        assert (await tools("get-tiny-image")).fetched[0].media_type == "image/png"
        assert "completed" in (await tools("trigger-long-running-operation", duration=5, steps=10)).text
        assert "in time" in (await tools("trigger-long-running-operation", duration=5, steps=1)).text
        zipped = await tools("gzip-file-as-resource", data="data:text/plain;base64,aGk=")
        assert zipped.fetched[0].data.startswith(b"\x1f\x8b")


async def test_filesystem(tmp_path):
    folder = tmp_path / "served"
    folder.mkdir()
    Image.frombytes("L", (99, 99), random.Random(0).randbytes(99 * 99)).save(picture := folder / "a.png")
    async with connected(server("filesystem", folder)) as tools:
        await tools("write_file", path=str(folder / "a.txt"), content="Größe")
        assert (await tools("read_text_file", path=str(folder / "a.txt"))).text == "Größe"
        read = await tools("read_media_file", path=str(picture))
        assert [file.data for file in read.fetched] == [picture.read_bytes()] and len(read.text) < 200
        assert (await tools("read_text_file", path=str(folder / "missing"))).is_error


@pytest.fixture
def repository(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "a.txt").write_text("One\n")
    return str(tmp_path)


async def test_git(repository):
    async with connected(server("git", "--repository", repository)) as tools:
        await tools("git_add", repo_path=repository, files=["a.txt"])
        await tools("git_commit", repo_path=repository, message="Add a file")
        assert "Add a file" in (await tools("git_log", repo_path=repository)).text
        assert (await tools("git_show", repo_path=repository, revision="nowhere")).is_error
