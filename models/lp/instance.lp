\ optmlm: LPMLM, formulation lp, K = 3, S = 1.
\ Optimal value: 5.0
\ Optimal interval of y(0): [2.0, 7.0]
\ optmlm predicts y(0) = 4.5
\ A solver may return any optimum within the interval.
\* Source Pyomo model name=lpmlm *\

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

bounds
   -inf <= w(0_0) <= +inf
   -inf <= w(0_1) <= +inf
   -inf <= w(0_2) <= +inf
   -inf <= z(0_0) <= +inf
   -inf <= z(0_1) <= +inf
   -inf <= z(0_2) <= +inf
   -inf <= y(0) <= +inf
end
