\ Written by optmlm.
\* Source Pyomo model name=network *\

max 
 outcome:
+1 predictor_outputs(prediction)

s.t.

c_u_budget_:
+1 dose
+1 heat
<= 3.5

c_u_predictor_relu_at_least_input(1_0)_:
+1 dose
+1 heat
-1 predictor_relu_unit(1_0)
<= 1

c_u_predictor_relu_at_least_input(1_1)_:
+1 dose
-1 heat
-1 predictor_relu_unit(1_1)
<= 0

c_u_predictor_relu_at_least_input(1_2)_:
+1 heat
-1 predictor_relu_unit(1_2)
<= 1

c_u_predictor_relu_input_if_active(1_0)_:
-1 dose
-1 heat
+1 predictor_relu_unit(1_0)
+1 predictor_relu_is_active(1_0)
<= 0

c_u_predictor_relu_input_if_active(1_1)_:
-1 dose
+1 heat
+1 predictor_relu_unit(1_1)
+2 predictor_relu_is_active(1_1)
<= 2

c_u_predictor_relu_input_if_active(1_2)_:
-1 heat
+1 predictor_relu_unit(1_2)
+1 predictor_relu_is_active(1_2)
<= 0

c_u_predictor_relu_zero_unless_active(1_0)_:
+1 predictor_relu_unit(1_0)
-2.5000000055 predictor_relu_is_active(1_0)
<= 0

c_u_predictor_relu_zero_unless_active(1_1)_:
+1 predictor_relu_unit(1_1)
-3.5 predictor_relu_is_active(1_1)
<= 0

c_u_predictor_relu_zero_unless_active(1_2)_:
+1 predictor_relu_unit(1_2)
-1 predictor_relu_is_active(1_2)
<= 0

c_e_predictor_relu_define_outputs(prediction)_:
+1 predictor_outputs(prediction)
-3 predictor_relu_unit(1_0)
+2 predictor_relu_unit(1_1)
+5 predictor_relu_unit(1_2)
= 0

bounds
   0 <= dose <= 4
   0 <= heat <= 2
   -inf <= predictor_outputs(prediction) <= +inf
   0 <= predictor_relu_unit(1_0) <= 2.5000000055
   0 <= predictor_relu_unit(1_1) <= 3.5
   0 <= predictor_relu_unit(1_2) <= 1
   0 <= predictor_relu_is_active(1_0) <= 1
   0 <= predictor_relu_is_active(1_1) <= 1
   0 <= predictor_relu_is_active(1_2) <= 1
binary
  predictor_relu_is_active(1_0)
  predictor_relu_is_active(1_1)
  predictor_relu_is_active(1_2)
end
