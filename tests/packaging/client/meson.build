project('client', 'c')

executable('client', 'main.c', dependencies: dependency('filch'))
executable('simulated', 'simulated.c', dependencies: dependency('filch-sim'))
