import ast
from pathlib import Path

import topowatch
from topowatch.numerics.kernels import sources_of

PACKAGE = Path(topowatch.__file__).parent


def test_the_cache_key_covers_a_constant_from_a_module_without_kernels():
    assert PACKAGE / "subgraph/limits.py" in sources_of(PACKAGE / "subgraph/filters/series.py")


def test_the_cache_key_sees_every_import_that_a_kernel_could_use():
    modules = [path for path in PACKAGE.rglob("*.py") if "\n@kernel" in path.read_text()]
    assert len(modules) > 10
    for module in modules:
        sources = sources_of(module)
        for source in sources.values():
            for statement in ast.parse(source).body:
                assert not (isinstance(statement, ast.Import) and "topowatch" in ast.unparse(statement))
                if isinstance(statement, ast.ImportFrom) and statement.module.startswith("topowatch"):
                    assert PACKAGE.parent / f"{statement.module.replace('.', '/')}.py" in sources
