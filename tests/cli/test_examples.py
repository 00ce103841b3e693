"""The manual's examples and the demo run and print what they should and its links hold."""

import os
import re
import subprocess

import pytest
from support import BUILD, ROOT, compile_and_run, save


@pytest.mark.parametrize("page", ["README.md", "docs/schur.md"])
def test_the_first_example_of_a_page_prints_what_it_says(page):
    source = re.search(r"```c\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    promised = re.search(r"/\* prints (.*) \*/", source)[1]
    assert compile_and_run("cc", "c17", save("example.c", source)) == promised + "\n"


def test_the_session_on_the_command_line_prints_what_it_says():
    page = (ROOT / "docs/cli.md").read_text()
    lines = re.search(r"```console\n(.*?)```", page, re.DOTALL)[1].splitlines(keepends=True)
    script = "".join(line[2:] for line in lines if line.startswith("$ "))
    environment = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    printed = subprocess.check_output(["sh", "-ec", script], env=environment, text=True)
    assert printed == "".join(line for line in lines if not line.startswith("$ "))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {path}#{anchor}"


@pytest.mark.parametrize("standard", ["c++11", "c++20"])
def test_the_header_serves_cplusplus(standard):
    source = """
        #include <nonzero.h>
        #include <cstdio>
        int main() {
            nz_context_options options = {};
            nz_context *ctx = nullptr;
            nz_context_create(&options, &ctx);
            nz_sparse *a = nullptr;
            std::puts(nz_status_name(nz_read_sparse(ctx, nullptr, "absent.mtx", &a)));
            nz_context_destroy(ctx);
        }"""
    assert compile_and_run("c++", standard, save("example.cpp", source)) == "io_error\n"


def test_the_demo_solves_every_step():
    output = subprocess.check_output([BUILD / "examples" / "heat3d", "12"], text=True)
    errors = [float(error) for error in re.findall(r"backward error (\S+)", output)]
    assert len(errors) == 3
    assert max(errors) <= 1e-14
