/* tilewave ao */
#include "cli/tool.h"

const cli_tool cli_ao_tools[] = {{0}};
