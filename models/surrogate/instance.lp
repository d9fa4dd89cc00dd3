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

c_e_predictor_ridges_input_position(_0_)_:
+1 x(0)
-0.5 predictor_ridges_input_fill(_0__0)
-0.25 predictor_ridges_input_fill(_0__1)
= 0

c_e_predictor_ridges_input_position(_1_)_:
+1 x(1)
-0.75 predictor_ridges_input_fill(_1__0)
= 0

c_u_predictor_ridges_input_is_full(_0__0)_:
-1 predictor_ridges_input_fill(_0__0)
+1 predictor_ridges_input_full(_0__0)
<= 0

c_u_predictor_ridges_input_may_start(_0__0)_:
+1 predictor_ridges_input_fill(_0__1)
-1 predictor_ridges_input_full(_0__0)
<= 0

c_e_predictor_ridges_ridge_position(0)_:
+0.5 predictor_ridges_input_fill(_0__0)
+0.25 predictor_ridges_input_fill(_0__1)
+0.75 predictor_ridges_input_fill(_1__0)
-1 predictor_ridges_ridge_fill(0_0)
-0.5 predictor_ridges_ridge_fill(0_1)
= 0

c_u_predictor_ridges_ridge_is_full(0_0)_:
-1 predictor_ridges_ridge_fill(0_0)
+1 predictor_ridges_ridge_full(0_0)
<= 0

c_u_predictor_ridges_ridge_may_start(0_0)_:
+1 predictor_ridges_ridge_fill(0_1)
-1 predictor_ridges_ridge_full(0_0)
<= 0

c_e_predictor_ridges_define_outputs(prediction)_:
+1 predictor_outputs(prediction)
-1.5 predictor_ridges_input_fill(_0__0)
+0.25 predictor_ridges_input_fill(_0__1)
-0.75 predictor_ridges_input_fill(_1__0)
-1 predictor_ridges_ridge_fill(0_0)
+0.5 predictor_ridges_ridge_fill(0_1)
= -2

bounds
   0 <= x(0) <= 1
   0 <= x(1) <= 1
   -inf <= predictor_outputs(prediction) <= +inf
   0 <= predictor_ridges_input_fill(_0__0) <= 1
   0 <= predictor_ridges_input_fill(_0__1) <= 1
   0 <= predictor_ridges_input_fill(_1__0) <= 1
   0 <= predictor_ridges_input_full(_0__0) <= 1
   0 <= predictor_ridges_ridge_fill(0_0) <= 1
   0 <= predictor_ridges_ridge_fill(0_1) <= 1
   0 <= predictor_ridges_ridge_full(0_0) <= 1
binary
  predictor_ridges_input_full(_0__0)
  predictor_ridges_ridge_full(0_0)
end
