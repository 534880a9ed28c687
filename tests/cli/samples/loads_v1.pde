# loads_v1.state is a checkpoint of this model, whose fingerprint covers the values of each file.
axis x from 0 by 1 points size("../../io/samples/packed.nc", 0)
axis y from 0 by 1 points 8
field packed = load("../../io/samples/packed.nc")
field bytes = load("../../io/samples/several.nc", "bytes")
field picture = load("../../io/samples/colour.jpg") + load("../../io/samples/grey16.png")
field others = resample(load("loads_v1.csv")) + resample(load("loads_v1.sgy")) + resample(load("loads_v1.npy"))
field u = resample(load("loads_v1.nc", "u"))
next u = u/2 + packed*bytes + picture + others
measure total = sum(u^2)
