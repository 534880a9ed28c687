/* tilewave mimo */
#include "cli/tool.h"

const cli_tool cli_mimo_tools[] = {{0}};
