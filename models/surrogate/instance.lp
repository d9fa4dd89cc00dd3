\ Written by optmlm.
\* Source Pyomo model name=tent *\

max 
outcome:
+1 predictor_outputs(prediction)

s.t.

c_u_budget_:
+1 x(0)
+1 x(1)
<= 0.75

c_e_predictor_tie(_0_)_:
-1 x(0)
+1 predictor_inputs(_0_)
= 0

c_e_predictor_tie(_1_)_:
-1 x(1)
+1 predictor_inputs(_1_)
= 0

c_e_predictor_define_output(prediction)_:
+1 predictor_outputs(prediction)
-1.5 predictor_axis(_0_)_fill(0)
+0.5 predictor_axis(_0_)_fill(1)
-1 predictor_axis(_1_)_fill(0)
-1 predictor_ridge(0)_fill(0)
+1 predictor_ridge(0)_fill(1)
= -2

c_e_predictor_define_spread(prediction)_:
+1 predictor_spread(prediction)
= 0.25

c_u_predictor_coverage_:
+1 predictor_inputs(_0_)
<= 1

c_e_predictor_axis(_0_)_position_:
+1 predictor_inputs(_0_)
-0.5 predictor_axis(_0_)_fill(0)
-0.5 predictor_axis(_0_)_fill(1)
= 0

c_u_predictor_axis(_0_)_is_full(0)_:
-1 predictor_axis(_0_)_fill(0)
+1 predictor_axis(_0_)_full(0)
<= 0

c_u_predictor_axis(_0_)_may_start(0)_:
+1 predictor_axis(_0_)_fill(1)
-1 predictor_axis(_0_)_full(0)
<= 0

c_e_predictor_axis(_1_)_position_:
+1 predictor_inputs(_1_)
-1 predictor_axis(_1_)_fill(0)
= 0

c_e_predictor_ridge(0)_position_:
+0.5 predictor_axis(_0_)_fill(0)
+0.5 predictor_axis(_0_)_fill(1)
+1 predictor_axis(_1_)_fill(0)
-1 predictor_ridge(0)_fill(0)
-1 predictor_ridge(0)_fill(1)
= 0

c_u_predictor_ridge(0)_is_full(0)_:
-1 predictor_ridge(0)_fill(0)
+1 predictor_ridge(0)_full(0)
<= 0

c_u_predictor_ridge(0)_may_start(0)_:
+1 predictor_ridge(0)_fill(1)
-1 predictor_ridge(0)_full(0)
<= 0

bounds
   0 <= x(0) <= 1
   0 <= x(1) <= 1
   -inf <= predictor_inputs(_0_) <= +inf
   -inf <= predictor_inputs(_1_) <= +inf
   -inf <= predictor_outputs(prediction) <= +inf
   -inf <= predictor_spread(prediction) <= +inf
   0 <= predictor_axis(_0_)_fill(0) <= 1
   0 <= predictor_axis(_0_)_fill(1) <= 1
   0 <= predictor_axis(_0_)_full(0) <= 1
   0 <= predictor_axis(_1_)_fill(0) <= 1
   0 <= predictor_ridge(0)_fill(0) <= 1
   0 <= predictor_ridge(0)_fill(1) <= 1
   0 <= predictor_ridge(0)_full(0) <= 1
binary
  predictor_axis(_0_)_full(0)
  predictor_ridge(0)_full(0)
end
