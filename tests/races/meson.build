suites += {'races': {'sources': files('features.c', 'races.c')}}
