"""Write the sample pictures and NetCDF files into the working directory, with other people's writers.

Needs numpy, pillow and netCDF4. Most files hold A[i, j] = 40*i + j + 1, with 6 rows and 8 columns.
result_v1.nc is not made here: Tilewave 0.1.0 wrote it, and it must never be written again.
"""

import numpy as np
from netCDF4 import Dataset
from PIL import Image, PngImagePlugin

A = 40 * np.arange(6)[:, None] + np.arange(8) + 1


def write_pictures() -> None:
    grey = Image.fromarray(A.astype("u1"))
    linear = PngImagePlugin.PngInfo()
    linear.add(b"gAMA", (100_000).to_bytes(4, "big"))
    grey.save("grey_with_gamma.png", pnginfo=linear)
    Image.fromarray((300 * A).astype("u2")).save("grey16.png")
    Image.fromarray(A % 3 == 0).save("mask.png")
    grey.convert("P").save("palette.png")
    Image.fromarray(np.dstack([A, 0 * A, A, A]).astype("u1")).save("magenta_with_alpha.png")
    grey.convert("RGB").save("colour.jpg", quality=100, progressive=True)


def write_netcdf(path: str, kind: str, variables: dict[str, tuple[np.ndarray, dict[str, object]]]) -> None:
    with Dataset(path, "w", format=kind) as file:
        for name, length in [("x", 6), ("y", 8)]:
            file.createDimension(name, length)
            file.createVariable(name, "f8", (name,))[:] = np.arange(length)
        for name, (values, attributes) in variables.items():
            variable = file.createVariable(name, values.dtype, ("x", "y"))
            variable[:] = values
            variable.setncatts(attributes)


write_pictures()
write_netcdf(
    "packed.nc",
    "NETCDF3_CLASSIC",
    {
        "lat": (A.astype("f4"), {}),
        "a": ((2 * (A - 100)).astype("i2"), {"scale_factor": 0.5, "add_offset": 100.0, "coordinates": "lat"}),
    },
)
write_netcdf(
    "several.nc",
    "NETCDF3_64BIT_OFFSET",
    {
        "bytes": (A.astype("u1").view("i1"), {"_Unsigned": "true"}),
        "marked": (A.astype("f4"), {"missing_value": np.float32(84)}),
        "unwritten": (np.where(A == 42, -32767, A).astype("i2"), {}),
    },
)
