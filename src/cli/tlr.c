/* tilewave tlr */
#include "cli/tool.h"

const cli_tool cli_tlr_tools[] = {{0}};
