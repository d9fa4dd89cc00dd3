\ Written by optmlm.
\* Source Pyomo model name=tree *\

max 
 outcome:
+1 predictor_outputs(prediction)

s.t.

c_u_budget_:
+1 dose
+1 heat
<= 3.5

c_e_predictor_trees_one_leaf(0)_:
+1 predictor_trees_leaf(0_0)
+1 predictor_trees_leaf(0_1)
+1 predictor_trees_leaf(0_2)
+1 predictor_trees_leaf(0_3)
= 1

c_u_predictor_trees_cell_begins(dose)_:
-1 dose
-2.000001000035 predictor_trees_below(dose_2_0)
<= -2.000001000035

c_u_predictor_trees_cell_begins(heat)_:
-1 heat
-1.00000010002 predictor_trees_below(heat_1_0)
<= -1.00000010002

c_u_predictor_trees_cell_ends(dose)_:
+1 dose
+1.500000000035 predictor_trees_below(dose_2_0)
<= 3.5

c_u_predictor_trees_cell_ends(heat)_:
+1 heat
+1.00000000002 predictor_trees_below(heat_1_0)
<= 2

c_u_predictor_trees_left(0_dose_2_0)_:
+1 predictor_trees_leaf(0_0)
+1 predictor_trees_leaf(0_1)
-1 predictor_trees_below(dose_2_0)
<= 0

c_u_predictor_trees_left(0_heat_1_0)_:
+1 predictor_trees_leaf(0_0)
+1 predictor_trees_leaf(0_2)
-1 predictor_trees_below(heat_1_0)
<= 0

c_u_predictor_trees_right(0_dose_2_0)_:
+1 predictor_trees_leaf(0_2)
+1 predictor_trees_leaf(0_3)
+1 predictor_trees_below(dose_2_0)
<= 1

c_u_predictor_trees_right(0_heat_1_0)_:
+1 predictor_trees_leaf(0_1)
+1 predictor_trees_leaf(0_3)
+1 predictor_trees_below(heat_1_0)
<= 1

c_e_predictor_trees_define_outputs(prediction)_:
+1 predictor_outputs(prediction)
-1 predictor_trees_leaf(0_1)
-5 predictor_trees_leaf(0_2)
-7 predictor_trees_leaf(0_3)
= 1

bounds
   0 <= dose <= 4
   0 <= heat <= 2
   -inf <= predictor_outputs(prediction) <= +inf
   0 <= predictor_trees_leaf(0_0) <= 1
   0 <= predictor_trees_leaf(0_1) <= 1
   0 <= predictor_trees_leaf(0_2) <= 1
   0 <= predictor_trees_leaf(0_3) <= 1
   0 <= predictor_trees_below(dose_2_0) <= 1
   0 <= predictor_trees_below(heat_1_0) <= 1
binary
  predictor_trees_below(dose_2_0)
  predictor_trees_below(heat_1_0)
end
