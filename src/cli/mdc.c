/* tilewave mdc */
#include "cli/tool.h"

const cli_tool cli_mdc_tools[] = {{0}};
