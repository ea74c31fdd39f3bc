project('client', 'c')

executable('client', 'main.c', dependencies: dependency('filch'))
executable('simulated', 'simulated.c', dependencies: dependency('filch-sim'))

executable('client-static', 'main.c', dependencies: dependency('filch', static: true))
executable('simulated-static', 'simulated.c', dependencies: dependency('filch-sim', static: true))
