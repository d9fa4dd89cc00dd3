\ Written by optmlm.
\* Source Pyomo model name=parabola *\

max 
 outcome:
-2 dose
+1 predictor_outputs(prediction)

s.t.

c_e_predictor_curve_one_cell(())_:
+1 predictor_curve_cell(0)
+1 predictor_curve_cell(1)
+1 predictor_curve_cell(2)
+1 predictor_curve_cell(3)
+1 predictor_curve_cell(4)
= 1

c_e_predictor_curve_mixture(dose)_:
+1 dose
-1 predictor_curve_cell(1)
-2 predictor_curve_cell(2)
-3 predictor_curve_cell(3)
-4 predictor_curve_cell(4)
= 0

c_e_predictor_curve_mixture(outputs_prediction)_:
+1 predictor_outputs(prediction)
-5 predictor_curve_cell(1)
-8 predictor_curve_cell(2)
-9 predictor_curve_cell(3)
-8 predictor_curve_cell(4)
= 0

bounds
   0 <= dose <= 4
   -inf <= predictor_outputs(prediction) <= +inf
   0 <= predictor_curve_cell(0) <= 1
   0 <= predictor_curve_cell(1) <= 1
   0 <= predictor_curve_cell(2) <= 1
   0 <= predictor_curve_cell(3) <= 1
   0 <= predictor_curve_cell(4) <= 1
general
  dose
binary
  predictor_curve_cell(0)
  predictor_curve_cell(1)
  predictor_curve_cell(2)
  predictor_curve_cell(3)
  predictor_curve_cell(4)
end
