g3 1 1 0	# optmlm: MLM, formulation nlp, K = 2, S = 1.
 1 0 1 0 0 	# Optimal value: 0.0
 0 1 0 0 0 0	# Optimal interval of y(0): [3.0, 3.0]
 0 0	# optmlm predicts y(0) = 3.0
 0 1 0 	# A solver may return any optimum within the interval.
 0 0 0 1	# linear network variables; functions; arith, flags
 0 0 0 0 0 	# discrete variables: binary, integer, nonlinear (b,c,o)
 0 1 	# nonzeros in Jacobian, obj. gradient
 0 0	# max name lengths: constraints, variables
 0 0 0 0 2	# common exprs: b,c,o,c1,o1
V1 0 1
o5
v0
n2
V2 0 1
o5
o0
v0
n-8.0
n2
O0 0
o0
o5
o0
v1
n-9.0
n2
o5
o0
v2
n-25.0
n2
x1
0 3.0
r
b
3
k0
G0 1
0 0
