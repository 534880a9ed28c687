# exit 2, line 6, mentions inside
# The fourth point is 0.30000000000000004, so the electrode lies on no point.
axis x from 0 to 1 points 11
field V
at walls: V = 0
inside x == 0.3: V = 1
solve V: laplace(V) = 0
measure peak = max(V)
