# Conway's Game of Life, which has comparisons and hardly any arithmetic.
param n = 4096
axis x from 0 by 1 cells n periodic
axis y from 0 by 1 cells n periodic
field alive = uniform() < 0.3
let row = alive[y-1] + alive + alive[y+1]
let block = row[x-1] + row + row[x+1]
next alive = block == 3 or (block == 4 and alive)
measure result = mean(alive)
set steps = 768
set precision = f32
