include(Embed)

add_library(tw_device STATIC cuda.c device.c nvrtc.c opencl.c)
target_link_libraries(tw_device PUBLIC tw_base)
tilewave_embed(tw_device tw_device_prelude prelude.h)
