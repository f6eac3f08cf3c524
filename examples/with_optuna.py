"""Optuna tunes `es` on Pendulum, and prunes trials that fall behind. Needs `pip install optuna`."""

import optuna

import neuroevo


def objective(trial: optuna.Trial) -> float:
    sigma = trial.suggest_float("sigma", 0.01, 1, log=True)
    learning_rate = trial.suggest_float("learning_rate", 0.005, 0.5, log=True)
    with neuroevo.ES("Pendulum-v1", seed=trial.number, sigma=sigma, learning_rate=learning_rate) as agent:
        for stage in range(4):
            agent.learn(500_000, progress_bar=False)
            # Seeds of their own: those of your final scores must play no part in tuning.
            score = neuroevo.evaluate(agent, episodes=10, seed=10**6).mean()
            trial.report(score, stage)
            if trial.should_prune():
                raise optuna.TrialPruned
    return score


optuna.logging.set_verbosity(optuna.logging.WARNING)
pruner = optuna.pruners.MedianPruner(n_startup_trials=3)
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
study.optimize(objective, n_trials=12)

pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
print(f"Optuna: {study.best_value:.0f} with {study.best_params}, and {len(pruned)} trials pruned")
