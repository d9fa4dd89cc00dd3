\ optmlm: Potts ground state, 4 nodes, 2 classes.
\ y(i_s) is 1 where node i, in the graph's order, is of class s, in sorted order.
\ Both count from 0. `optmlm transduce` lists the nodes in that order.
\* Source Pyomo model name=potts_ground_state *\

min 
 cut_weight:
+3 cut(0_1_0)
+3 cut(0_1_1)
+1 cut(1_2_0)
+1 cut(1_2_1)
+2 cut(2_3_0)
+2 cut(2_3_1)

s.t.

c_e_one_class(0)_:
+1 y(0_0)
+1 y(0_1)
= 1

c_e_one_class(1)_:
+1 y(1_0)
+1 y(1_1)
= 1

c_e_one_class(2)_:
+1 y(2_0)
+1 y(2_1)
= 1

c_e_one_class(3)_:
+1 y(3_0)
+1 y(3_1)
= 1

c_u_cut_if_apart(0_1_0)_:
+1 y(0_0)
-1 y(1_0)
-1 cut(0_1_0)
<= 0

c_u_cut_if_apart(0_1_1)_:
+1 y(0_1)
-1 y(1_1)
-1 cut(0_1_1)
<= 0

c_u_cut_if_apart(1_2_0)_:
+1 y(1_0)
-1 y(2_0)
-1 cut(1_2_0)
<= 0

c_u_cut_if_apart(1_2_1)_:
+1 y(1_1)
-1 y(2_1)
-1 cut(1_2_1)
<= 0

c_u_cut_if_apart(2_3_0)_:
+1 y(2_0)
-1 y(3_0)
-1 cut(2_3_0)
<= 0

c_u_cut_if_apart(2_3_1)_:
+1 y(2_1)
-1 y(3_1)
-1 cut(2_3_1)
<= 0

c_e_clamped(0)_:
+1 y(0_0)
= 1

c_e_clamped(3)_:
+1 y(3_1)
= 1

bounds
   0 <= y(0_0) <= 1
   0 <= y(0_1) <= 1
   0 <= y(1_0) <= 1
   0 <= y(1_1) <= 1
   0 <= y(2_0) <= 1
   0 <= y(2_1) <= 1
   0 <= y(3_0) <= 1
   0 <= y(3_1) <= 1
   0 <= cut(0_1_0) <= 1
   0 <= cut(0_1_1) <= 1
   0 <= cut(1_2_0) <= 1
   0 <= cut(1_2_1) <= 1
   0 <= cut(2_3_0) <= 1
   0 <= cut(2_3_1) <= 1
binary
  y(0_0)
  y(0_1)
  y(1_0)
  y(1_1)
  y(2_0)
  y(2_1)
  y(3_0)
  y(3_1)
end
