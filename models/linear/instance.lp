\ Written by optmlm.
\* Source Pyomo model name=plane *\

max 
 outcome:
+1 predictor_outputs(prediction)

s.t.

c_u_budget_:
+1 dose
+1 heat
<= 3.5

c_e_predictor_linear_define_outputs(prediction)_:
-2 dose
-3 heat
+1 predictor_outputs(prediction)
= 1

bounds
   0 <= dose <= 4
   0 <= heat <= 2
   -inf <= predictor_outputs(prediction) <= +inf
end
