/* tilewave ising */
#include "cli/tool.h"

const cli_tool cli_ising_tools[] = {{0}};
