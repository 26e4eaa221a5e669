#! gemm m=8,16 n=1k k=[32,96] tuning={"stages":3} verify=no
