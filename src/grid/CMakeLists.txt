include(Embed)

add_library(tw_grid STATIC block.c device_copy.c ghosts.c grid.c halo.c)
tilewave_embed(tw_grid tw_rows_kernel rows.cu)
target_link_libraries(tw_grid PUBLIC tw_ir tw_device tw_ranks)
