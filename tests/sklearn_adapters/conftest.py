from tests.sklearn_adapters.compiling import compile_quickly  # noqa: F401
