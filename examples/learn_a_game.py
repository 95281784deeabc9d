"""Learn a video game from play, and pass what was learned to a second player."""

from ppl.models.vgdl import format_game, learn, load_game

game = load_game("orchard")
first = learn(game, seed=0, max_frames=1000)
print(f"Alone: won {first.levels_won} of {first.levels} levels, lives lost: {first.lives_lost}")
for belief in first.beliefs.statements if first.beliefs else ():
    print(f"{belief.probability:5.0%}  {belief.text}")
print(format_game(first.theory))

print(f"Its advice: {first.advice}")
second = learn(game, seed=1, max_frames=1000, advice=[first.advice])
print(f"Advised: won {second.levels_won} of {second.levels} levels, lives lost: {second.lives_lost}")
