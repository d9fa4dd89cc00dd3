\ optmlm: Exact LPMLM, formulation milp, K = 3, S = 1.
\ Optimal value: 11.0
\ Optimal interval of y(0): [7.0, 13.0]
\ optmlm predicts y(0) = 7.0
\ A solver may return any optimum within the interval.
\* Source Pyomo model name=exact_lpmlm *\

min 
 total_misfit:
+1 w(0_0)
+1 w(0_1)
+1 w(0_2)

s.t.

c_u_distance_above(0_0)_:
-1 z(0_0)
+1 y(0)
<= 0

c_u_distance_above(0_1)_:
-1 z(0_1)
+1 y(0)
<= 10

c_u_distance_above(0_2)_:
-1 z(0_2)
+1 y(0)
<= 4

c_u_distance_below(0_0)_:
-1 z(0_0)
-1 y(0)
<= 0

c_u_distance_below(0_1)_:
-1 z(0_1)
-1 y(0)
<= -10

c_u_distance_below(0_2)_:
-1 z(0_2)
-1 y(0)
<= -4

c_u_misfit_over(0_0)_:
-1 w(0_0)
+1 z(0_0)
<= 2

c_u_misfit_over(0_1)_:
-1 w(0_1)
+1 z(0_1)
<= 3

c_u_misfit_over(0_2)_:
-1 w(0_2)
+1 z(0_2)
<= 9

c_u_misfit_under(0_0)_:
-1 w(0_0)
-1 z(0_0)
<= -2

c_u_misfit_under(0_1)_:
-1 w(0_1)
-1 z(0_1)
<= -3

c_u_misfit_under(0_2)_:
-1 w(0_2)
-1 z(0_2)
<= -9

c_u_ordered(0_0_2)_:
-1 above(0_0)
+1 above(0_2)
<= 0

c_u_ordered(0_2_1)_:
+1 above(0_1)
-1 above(0_2)
<= 0

c_u_step_up(0_0_2)_:
-1 z(0_0)
+1 z(0_2)
+8 above(0_2)
<= 4

c_u_step_up(0_2_1)_:
+1 z(0_1)
-1 z(0_2)
+12 above(0_1)
<= 6

c_u_step_down(0_0_2)_:
+1 z(0_0)
-1 z(0_2)
-8 above(0_0)
<= -4

c_u_step_down(0_2_1)_:
-1 z(0_1)
+1 z(0_2)
-12 above(0_2)
<= -6

c_u_tight_at_lowest(0)_:
+1 z(0_0)
-1 y(0)
+14.5 above(0_0)
<= 14.5

c_u_tight_at_highest(0)_:
+1 z(0_1)
+1 y(0)
-10.5 above(0_1)
<= 10

r_l_box(0)_:
+1 y(0)
>= -7.25

r_u_box(0)_:
+1 y(0)
<= 15.25

bounds
   -inf <= w(0_0) <= +inf
   -inf <= w(0_1) <= +inf
   -inf <= w(0_2) <= +inf
   -inf <= z(0_0) <= +inf
   -inf <= z(0_1) <= +inf
   -inf <= z(0_2) <= +inf
   -inf <= y(0) <= +inf
   0 <= above(0_0) <= 1
   0 <= above(0_1) <= 1
   0 <= above(0_2) <= 1
binary
  above(0_0)
  above(0_1)
  above(0_2)
end
