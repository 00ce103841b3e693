"""The manual's fragments of C run without a failure, and its reference names every function."""

import re

import pytest
from support import ROOT, compile_and_run, save

# Every fragment finds a context, and a solver that has factored A = [4 1; 1 3].
PROGRAM = """
#include <nonzero.h>
#include <stdio.h>
#define VECTOR(...) nz_vector(NZ_CPU, NZ_FLOAT64, sizeof(double[]){__VA_ARGS__} / sizeof(double), \\
                              (double[]){__VA_ARGS__})
#define FIRST(view) (*(double *)(view).data)
int main(void)
{
    nz_indices indices = {.format = NZ_COO, .rows = 2, .cols = 2, .entries = 4,
                          .row = (int[]){0, 0, 1, 1}, .col = (int[]){0, 1, 0, 1}};
    nz_context *ctx;
    nz_sparse *a;
    nz_solver *solver;
    nz_context_create(NULL, &ctx);
    nz_sparse_create(ctx, &indices, VECTOR(4, 1, 1, 3), &a);
    nz_solver_create(ctx, NULL, &solver);
    nz_factor(ctx, solver, a);
    %s
    {
        %s
        printf("%%g %%s", %s, nz_context_message(ctx));
    }
}"""

# By page: what else its fragments need, an expression to print after them, and its value.
SCENES = {
    "guide": (
        "int steps = 2; nz_dense values = VECTOR(8, 2, 2, 6), b = VECTOR(6, 7), x = VECTOR(0, 0);",
        "FIRST(x)",
        0.5,
    ),
    "matrices": (
        """int n = 2, count = 2, row[] = {1, 0}, col[] = {1, 0};
        double values[] = {1, 2}; nz_dense new_values = VECTOR(5, 6);""",
        "FIRST(nz_sparse_values(a))",
        5,
    ),
    "matrix-market": (
        'nz_write_sparse(ctx, "A.mtx.gz", a); nz_write_dense(ctx, "B.mtx", VECTOR(6, 7));',
        "*(float *)b.data",
        6,
    ),
    "operations": (
        """int steps = 2; nz_sparse *c = a;
        nz_dense x = VECTOR(1, 2), y = VECTOR(0, 0), g = VECTOR(0, 0), r = x, u = y, v = g;""",
        "FIRST(nz_sparse_values(c))",
        -72,
    ),
    "algebra": (
        "nz_sparse *m = a, *j = a; double gamma = 3; nz_dense b = VECTOR(4, 7), x = VECTOR(0, 0);",
        "FIRST(nz_sparse_values(c)) * FIRST(x)",
        -8,
    ),
    "factors": (
        """nz_sparse *inverse; int64_t p[2], q[2]; nz_dense entries = VECTOR(0, 0, 0, 0),
        variance = VECTOR(0, 0), noise = VECTOR(1, 1), sample = VECTOR(0, 0);""",
        "11 * FIRST(variance)",
        3,
    ),
    "batches": (
        """nz_device device = NZ_CPU; int n = 2, entries = 4, members = 2; uint8_t skip[] = {1, 0};
        double v[] = {4, 1, 1, 3, 8, 2, 2, 6}, rhs[] = {6, 7, 6, 7}; nz_member_stats stats[2];
        nz_scalar one = nz_real(1); nz_dense b = VECTOR(12, 14), y = nz_batch(VECTOR(0, 0), 2, 2);
        double sums[4] = {0}; y.data = sums;""",
        "rhs[0] + sums[0] + sums[3]",
        3,
    ),
}


@pytest.mark.parametrize("page", SCENES)
def test_the_fragments_of_a_page_run(page):
    setting, expression, value = SCENES[page]
    fragments = re.findall(r"```c\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    source = PROGRAM % (setting, "".join(fragments).replace("NZ_CUDA", "NZ_CPU"), expression)
    assert compile_and_run("cc", "c17", save("fragments.c", source)) == f"{value} "


def test_the_reference_names_every_public_function():
    headers = "".join(path.read_text() for path in (ROOT / "include/nonzero").glob("*.h"))
    declared = re.findall(r"^(?:NZ_API|static inline) [^(;]*?(nz_\w+)\(", headers, re.MULTILINE)
    named = re.findall(r"`(nz_\w+)`", (ROOT / "docs/reference.md").read_text())
    assert len(declared) > 100
    assert set(declared) <= set(named)
    assert all(name in headers for name in named)
