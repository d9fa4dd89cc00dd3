* optmlm: LPMLM, formulation lp, K = 3, S = 1.
* Optimal value: 5.0
* Optimal interval of y(0): [2.0, 7.0]
* optmlm predicts y(0) = 4.5
* A solver may return any optimum within the interval.
* Source:     Pyomo MPS Writer
* Format:     Free MPS
*
NAME lpmlm FREE
ROWS
 N  total_misfit
 L  c_u_distance_above(0_0)_
 L  c_u_distance_above(0_1)_
 L  c_u_distance_above(0_2)_
 L  c_u_distance_below(0_0)_
 L  c_u_distance_below(0_1)_
 L  c_u_distance_below(0_2)_
 L  c_u_misfit_over(0_0)_
 L  c_u_misfit_over(0_1)_
 L  c_u_misfit_over(0_2)_
 L  c_u_misfit_under(0_0)_
 L  c_u_misfit_under(0_1)_
 L  c_u_misfit_under(0_2)_
COLUMNS
     w(0_0) total_misfit 1
     w(0_0) c_u_misfit_over(0_0)_ -1
     w(0_0) c_u_misfit_under(0_0)_ -1
     w(0_1) total_misfit 1
     w(0_1) c_u_misfit_over(0_1)_ -1
     w(0_1) c_u_misfit_under(0_1)_ -1
     w(0_2) total_misfit 1
     w(0_2) c_u_misfit_over(0_2)_ -1
     w(0_2) c_u_misfit_under(0_2)_ -1
     z(0_0) c_u_distance_above(0_0)_ -1
     z(0_0) c_u_distance_below(0_0)_ -1
     z(0_0) c_u_misfit_over(0_0)_ 1
     z(0_0) c_u_misfit_under(0_0)_ -1
     z(0_1) c_u_distance_above(0_1)_ -1
     z(0_1) c_u_distance_below(0_1)_ -1
     z(0_1) c_u_misfit_over(0_1)_ 1
     z(0_1) c_u_misfit_under(0_1)_ -1
     z(0_2) c_u_distance_above(0_2)_ -1
     z(0_2) c_u_distance_below(0_2)_ -1
     z(0_2) c_u_misfit_over(0_2)_ 1
     z(0_2) c_u_misfit_under(0_2)_ -1
     y(0) c_u_distance_above(0_0)_ 1
     y(0) c_u_distance_above(0_1)_ 1
     y(0) c_u_distance_above(0_2)_ 1
     y(0) c_u_distance_below(0_0)_ -1
     y(0) c_u_distance_below(0_1)_ -1
     y(0) c_u_distance_below(0_2)_ -1
RHS
     RHS c_u_distance_above(0_0)_ 0
     RHS c_u_distance_above(0_1)_ 10
     RHS c_u_distance_above(0_2)_ 4
     RHS c_u_distance_below(0_0)_ 0
     RHS c_u_distance_below(0_1)_ -10
     RHS c_u_distance_below(0_2)_ -4
     RHS c_u_misfit_over(0_0)_ 2
     RHS c_u_misfit_over(0_1)_ 3
     RHS c_u_misfit_over(0_2)_ 9
     RHS c_u_misfit_under(0_0)_ -2
     RHS c_u_misfit_under(0_1)_ -3
     RHS c_u_misfit_under(0_2)_ -9
BOUNDS
 FR BOUND w(0_0)
 FR BOUND w(0_1)
 FR BOUND w(0_2)
 FR BOUND z(0_0)
 FR BOUND z(0_1)
 FR BOUND z(0_2)
 FR BOUND y(0)
ENDATA
