#include "measure/texts.h"

const char TD_PROSE[] =
    "The ferry left at ten past six, when the harbour lights were still on and the bakery had only "
    "begun to smell of bread. Forty people were aboard, most of them asleep against the windows. "
    "The captain had made the crossing for nineteen years, and she said that no two mornings were "
    "alike: the sandbanks moved after every storm, and the charts were always a winter behind.\n\n"
    "Halfway across, the engineer came up with a question. Fuel use had risen by 7% since March, "
    "yet nothing in the engine room had changed. Was it the hull, the propeller, or the new "
    "timetable? They agreed to guess at nothing. For three weeks they would write down the wind, "
    "the tide, the load and the time of each trip, and only then would they look for a pattern.\n\n"
    "The answer, when it came, pleased nobody. A contractor had repainted the markers at the "
    "northern channel, and one of them now stood 200 metres farther east. Every pilot had followed "
    "it faithfully, twice a day, through the strongest part of the current. \"Measure first,\" the "
    "captain wrote in the log, \"and be ready to learn that the trouble is somewhere dull.\"\n\n";
