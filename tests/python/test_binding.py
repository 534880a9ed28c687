"""What Python reads from the headers is what the C compiler reads, and what the library exports."""

import ctypes
import re
import subprocess

import tilewave
from tilewave._c import lib

KINDS = {"P": 1, "z": 1, "f": 2, "d": 2}


def kind(ctype):
    """As the C++ below classes types: a pointer, floating point, a struct or array, or an integer."""
    if issubclass(ctype, ctypes._Pointer):
        return 1
    return 3 if issubclass(ctype, ctypes.Structure | ctypes.Array) else KINDS.get(ctype._type_, 0)


def code(ctype):
    return 0 if ctype is None else 10 * ctypes.sizeof(ctype) + kind(ctype)


PRELUDE = """
#include <cstddef>
#include <type_traits>
template <class T> constexpr long code() {
    if constexpr (std::is_void_v<T>) return 0;
    else if (std::is_scalar_v<T>) return 10 * sizeof(T) + std::is_pointer_v<T> + 2 * std::is_floating_point_v<T>;
    else return 10 * sizeof(T) + 3;
}
template <long...> struct codes {};
template <class R, class... A> codes<code<R>(), code<A>()...> codes_of(R (*)(A...));
"""


def claims():
    for name, value in lib.constants.items():
        yield f"{name} == {value}"
    for name in lib.structs:
        struct = getattr(lib, name)
        yield f"sizeof({name}) == {ctypes.sizeof(struct)}"
        for member, ctype in struct._fields_:
            yield f"offsetof({name}, {member}) == {getattr(struct, member).offset}"
            yield f"code<decltype({name}::{member})>() == {code(ctype)}"
    for name in lib.functions:
        function = getattr(lib, name)
        listed = ", ".join(str(code(ctype)) for ctype in [function.restype, *function.argtypes])
        yield f"std::is_same_v<decltype(codes_of({name})), codes<{listed}>>"


def compile_cpp(root, text, *flags):
    headers = "".join(f"#include <{path.name}>\n" for path in root.glob("include/*.h"))
    command = ["c++", "-std=c++17", "-Wall", "-Wpedantic", "-Werror", f"-I{root}/include", "-xc++", "-", *flags]
    subprocess.run(command, input=headers + text, text=True, check=True)


def test_every_layout_and_prototype_matches_the_compiler(root):
    assert len(lib.structs) > 30
    compile_cpp(root, PRELUDE + "".join(f"static_assert({claim});\n" for claim in claims()), "-fsyntax-only")


def test_library_exports_exactly_the_headers_functions(build):
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", build / "libtilewave.so"], text=True)
    assert sorted(line.split()[-1] for line in symbols.splitlines()) == sorted(lib.functions)


def test_every_function_links_from_cpp(root, build):
    table = "".join(f"auto *use_{name} = {name};\n" for name in lib.functions)
    compile_cpp(root, table + "int main() {}\n", f"-L{build}", "-ltilewave")


def test_version_is_the_projects(root):
    assert (
        tilewave.__version__ == re.search(r"project\(tilewave VERSION (\S+)", (root / "CMakeLists.txt").read_text())[1]
    )
