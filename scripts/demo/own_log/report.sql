SET client_min_messages = warning;
SELECT rasfp.report(to_regclass('events'), to_regclass('readings'), (SELECT min(name) FROM rasfp.models),
                    title => :'title', per => :'per');
