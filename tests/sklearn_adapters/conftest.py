from tests.compiling import compile_quickly  # noqa: F401
