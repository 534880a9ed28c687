/* tilewave devices */
#include "cli/tool.h"

const cli_tool cli_device_tools[] = {{0}};
