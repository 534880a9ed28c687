tilewave_test(ising tw_ising)
tilewave_device_test(ising_device tw_ising)
tilewave_test(mimo tw_mimo)

get_target_property(found tw_chart COMPILE_DEFINITIONS)
if(found MATCHES CAIRO AND found MATCHES PNG)
  tilewave_test(chart tw_chart)
  target_link_libraries(test_chart PRIVATE ${TW_PNG_LIBRARY})
endif()
