module carlad

go 1.19
