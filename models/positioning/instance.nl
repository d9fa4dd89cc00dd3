g3 1 1 0	# optmlm: Position from 5 ranges, robust loss.
 22 10 1 0 5 	# y[s] is the position, and k counts anchors from 0.
 5 1 0 0 0 0	# nonlinear constrs, objs; ccons: lin, nonlin, nd, nzlb
 0 0	# network constraints: nonlinear, linear
 2 17 2 	# nonlinear vars in constraints, objectives, both
 0 0 0 1	# linear network variables; functions; arith, flags
 0 0 0 0 0 	# discrete variables: binary, integer, nonlinear (b,c,o)
 30 22 	# nonzeros in Jacobian, obj. gradient
 0 0	# max name lengths: constraints, variables
 5 0 0 0 0	# common exprs: b,c,o,c1,o1
V22 0 0
o0
o2
n10.0
o16
o39
o0
o5
v0
n2
o5
v1
n2
n50.0
V23 0 0
o0
o2
n10.0
o16
o39
o0
o5
o0
v0
n-6.0
n2
o5
v1
n2
n50.0
V24 0 0
o0
o2
n10.0
o16
o39
o0
o5
o0
v0
n-6.0
n2
o5
o0
v1
n-8.0
n2
n50.0
V25 0 0
o0
o2
n10.0
o16
o39
o0
o5
v0
n2
o5
o0
v1
n-8.0
n2
n75.0
V26 0 0
o0
o2
n10.0
o16
o39
o0
o5
o0
v0
n-3.0
n2
o5
o0
v1
n-9.0
n2
n50.0
C0
o16
v22
C1
o16
v23
C2
o16
v24
C3
o16
v25
C4
o16
v26
C5
n0
C6
n0
C7
n0
C8
n0
C9
n0
O0 0
o54
10
o2
v2
o5
v22
n2
o2
v7
o0
o5
v12
n2
n9.0
o2
v3
o5
v23
n2
o2
v8
o0
o5
v13
n2
n9.0
o2
v4
o5
v24
n2
o2
v9
o0
o5
v14
n2
n9.0
o2
v5
o5
v25
n2
o2
v10
o0
o5
v15
n2
n9.0
o2
v6
o5
v26
n2
o2
v11
o0
o5
v16
n2
n9.0
x22
0 3.0000000000008518
1 3.99999999999915
2 1
3 1
4 1
5 0
6 1
7 0
8 0
9 0
10 1
11 0
12 0
13 0
14 1.687538997430238e-12
15 0
16 8.499867476530198e-12
17 0
18 0
19 0
20 0
21 0
r
1 0
1 0
1 0
1 0
1 0
4 1
4 1
4 1
4 1
4 1
b
3
3
0 0 1
0 0 1
0 0 1
0 0 1
0 0 1
0 0 1
0 0 1
0 0 1
0 0 1
0 0 1
2 0
2 0
2 0
2 0
2 0
0 0 1
0 0 1
0 0 1
0 0 1
0 0 1
k21
5
10
11
12
13
14
15
16
17
18
19
20
21
22
23
24
25
26
27
28
29
J0 3
0 0
1 0
12 -1
J1 3
0 0
1 0
13 -1
J2 3
0 0
1 0
14 -1
J3 3
0 0
1 0
15 -1
J4 3
0 0
1 0
16 -1
J5 3
2 1
7 1
17 1
J6 3
3 1
8 1
18 1
J7 3
4 1
9 1
19 1
J8 3
5 1
10 1
20 1
J9 3
6 1
11 1
21 1
G0 22
0 0
1 0
2 0
3 0
4 0
5 0
6 0
7 0
8 0
9 0
10 0
11 0
12 0
13 0
14 0
15 0
16 0
17 20.25
18 20.25
19 20.25
20 20.25
21 20.25
