<?php
// Every PHP process of the test command loads this first. If the process is PHPUnit, it asks for a JUnit report.
// The syntax is that of PHP 5.4, since a file that PHP cannot parse would stop the tests.

call_user_func(function () {
    $results = getenv('MERGEJUDGE_RESULTS');
    $arguments = isset($_SERVER['argv']) ? $_SERVER['argv'] : [''];
    if (
        !$results || getenv('MERGEJUDGE_IN_TEST') || getenv('PYTEST_CURRENT_TEST')
        || !preg_match('~(^|/)phpunit(-[\d.]+)?(\.phar)?$~', $arguments[0])
        || preg_grep('~^(-h$|--(help|no-logging|list-|warm-|migrate-|generate-conf|check-|(atleast-)?version))~', $arguments)
    ) {
        return;
    }
    putenv('MERGEJUDGE_IN_TEST=1');
    $_SERVER['MERGEJUDGE_IN_TEST'] = $_ENV['MERGEJUDGE_IN_TEST'] = '1';
    $saved = sprintf('%s/phpunit/%.3F-%d', $results, microtime(true), getmypid());
    mkdir($saved, 0777, true);

    $lines = implode("\n", $arguments);
    $option = function ($names) use ($lines) {
        return preg_match("~^(?:$names)[=\n](.+)~m", $lines, $found) ? $found[1] : null;
    };
    $absolute = function ($path, $folder) {
        return $path[0] === '/' ? $path : "$folder/$path";
    };

    $place = $absolute($option('-c|--configuration') ?: '.', getcwd());
    $candidates = [$place, "$place/phpunit.xml", "$place/phpunit.dist.xml", "$place/phpunit.xml.dist"];
    $file = in_array('--no-configuration', $arguments) ? false : current(array_filter($candidates, 'is_file'));
    $settings = $file ? preg_replace('~<!--.*?-->~s', '', file_get_contents($file)) : '';
    file_put_contents("$saved/options", "$lines\n$settings");

    // PHPUnit writes only one report, and ours must not replace the user's.
    $inSettings = '~<(?:junit\s|log\s(?=[^>]*type=.junit))[^>]*(?:outputFile|target)=["\']([^"\']+)~';
    if ($option('--log-junit')) {
        $own = $absolute($option('--log-junit'), getcwd());
    } elseif (preg_match($inSettings, $settings, $found)) {
        $own = $absolute($found[1], dirname($file));
    } else {
        array_splice($_SERVER['argv'], 1, 0, ['--log-junit', "$saved/junit.xml"]);
        $_SERVER['argc'] += 2;
        return;
    }
    if (is_file($own)) {
        unlink($own);
    }
    register_shutdown_function(function () use ($own, $saved) {
        if (is_file($own)) {
            copy($own, "$saved/junit.xml");
        }
    });
});
