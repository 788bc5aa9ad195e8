EXEMPT = {
    "QLearning": "It learns from an environment.",
    "FittedQIteration": "It learns from transitions, which are five arrays.",
}
