suites += {'races': {'sources': files('races.c')}}
