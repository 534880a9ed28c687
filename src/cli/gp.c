/* tilewave gp */
#include "cli/tool.h"

const cli_tool cli_gp_tools[] = {{0}};
